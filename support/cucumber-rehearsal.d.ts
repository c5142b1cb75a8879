// The steps are checked against the package's source, so the type check needs no build.
declare module 'cucumber-rehearsal' {
  export const { Given, When, Then }: typeof import('../src/index.js')
  export type RehearsalWorld = import('../src/index.js').RehearsalWorld
  export type ScenarioResult = import('../src/index.js').ScenarioResult
  export type TranscriptEvent = import('../src/index.js').TranscriptEvent
}
