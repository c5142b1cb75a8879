export { rehearsal } from './cucumber/config.js'
export {
  After,
  Before,
  defineStep as Finally,
  defineStep as Given,
  defineStep as Then,
  defineStep as When,
} from './cucumber/define.js'
export type { ScenarioResult, StepResult, TrialResult } from './director/result.js'
export type { RehearsalWorld } from './director/world.js'
export type { RehearsalOptions } from './options/options.js'
export type { Transcript, TranscriptEvent } from './transcript/events.js'
