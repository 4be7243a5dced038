/** Whether a suite can run. One that lacks its program says so and is skipped, except in CI, where it fails. */
export function has(what: string, isPresent: boolean) {
  if (isPresent) return true;
  if (process.env.CI === 'true') throw new Error(`This suite needs ${what}, which is missing.`);
  console.warn(`Skipped: this suite needs ${what}.`);
  return false;
}

/** Under `npm run test:long`, which runs every file that names this. */
export const isLongRun = process.env.ANDANTE_TEST_MODE === 'long';

/** The soaks run at full size before a release, and short otherwise. */
export const isFullSoak = process.env.ANDANTE_TEST_MODE === 'soak';
