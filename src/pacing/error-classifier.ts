/** So many errors within so many answers is a run, which chance seldom makes. */
const RUNS = {
  overload: { errors: 3, answers: 7 },
  any: { errors: 5, answers: 12 },
  sustained: { errors: 14, answers: 100 },
};
/** A limiter that is only just exceeded refuses at even intervals, and chance does not. */
const EVEN_GAPS = 4;
const QUIET_ANSWERS = 500;

/** `warning`: cut, but learn no limit from it. `chance`: leave the pace alone. */
type ErrorMeaning = 'strain' | 'warning' | 'chance';

/** Tells errors that our pace causes from those that a site makes at any pace. */
export class ErrorClassifier {
  private answers = 0;
  private errors: { answer: number; overload: boolean }[] = [];
  private lastOverloadAnswer = -Infinity;
  private lastStrainAnswer = -Infinity;

  success(): void {
    this.answers++;
  }

  /** `overload` is a 503 or a time-out. `isProbing`: we are above a limit, so a refusal is expected. */
  error(overload: boolean, isProbing: boolean): ErrorMeaning {
    const answer = ++this.answers;
    const isFirstInAWhile = overload && answer - this.lastOverloadAnswer > QUIET_ANSWERS;
    if (overload) this.lastOverloadAnswer = answer;
    this.errors = [...this.errors.slice(-RUNS.sustained.errors), { answer, overload }];
    const overloads = this.errors.filter((error) => error.overload);
    const isRun = (errors: typeof this.errors, run: { errors: number; answers: number }): boolean =>
      (errors.at(-run.errors)?.answer ?? -Infinity) > answer - run.answers;
    const goesOn = answer - this.lastStrainAnswer === 1;
    const isOverloaded =
      overload && (isRun(overloads, RUNS.overload) || areEven(overloads.map((error) => error.answer)));
    const isStrain = goesOn || isOverloaded || isRun(this.errors, RUNS.any) || isRun(overloads, RUNS.sustained);
    if (!isStrain && !(overload && isProbing && isFirstInAWhile)) return isFirstInAWhile ? 'warning' : 'chance';
    this.errors = [];
    this.lastStrainAnswer = answer;
    return 'strain';
  }
}

function areEven(answers: number[]): boolean {
  const recent = answers.slice(-EVEN_GAPS - 1);
  const gaps = recent.slice(1).map((answer, index) => answer - (recent[index] as number));
  return gaps.length === EVEN_GAPS && Math.max(...gaps) <= Math.min(...gaps) * 1.4 + 1;
}
