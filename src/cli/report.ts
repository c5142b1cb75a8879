import { Problem } from '../input/problem.js'

export default function report(): number {
  throw new Problem('rehearse report is not built yet.')
}
