import { rehearsal } from 'cucumber-rehearsal'

// The default profile is scripted: every model reply comes from the *.script.yml beside the feature, so it
// needs no key and says nothing of how a real model behaves. Tools, checks and reports run for real.
export default rehearsal({ provider: 'script' })

// `npx cucumber-js -p live` plays the same features on real models. It needs ANTHROPIC_API_KEY.
export const live = rehearsal({ models: { Given: 'haiku', When: 'opus', Then: 'sonnet', Finally: 'haiku' } })
