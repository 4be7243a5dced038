import { setFlagsFromString } from 'node:v8';

/**
 * Where memory is plentiful, V8 lets a heap grow to four times what is live before it collects. With 10,000 targets
 * that is over 100 MB of garbage. This is for Andante's own processes, and not for a program that uses the library.
 */
export function keepHeapTight(): void {
  setFlagsFromString('--heap-growing-percent=70');
}
