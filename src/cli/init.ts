import { Problem } from '../input/problem.js'

export default function command(): number {
  throw new Problem('rehearse init is not built yet.')
}
