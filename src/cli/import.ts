import { Problem } from '../input/problem.js'

export default function command(): number {
  throw new Problem('rehearse import is not built yet.')
}
