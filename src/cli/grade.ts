import { Problem } from '../input/problem.js'

export default function grade(): number {
  throw new Problem('rehearse grade is not built yet.')
}
