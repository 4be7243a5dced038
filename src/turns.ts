/** Runs pieces of work one at a time, in the order of asking. One that fails does not stop the next. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  /** Resolves once all that has been asked for so far is over. */
  get over(): Promise<unknown> {
    return this.last;
  }

  take<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.last.then(work);
    this.last = result.catch(() => {});
    return result;
  }
}
