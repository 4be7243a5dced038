import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** Public test files that belong to others, so they live beside the project and not in it. */
export const sharedData = (path = '') => fileURLToPath(new URL(`../../../shared/data/${path}`, import.meta.url));
export const hasSharedData = existsSync(sharedData());
if (!hasSharedData) console.warn(`Skipped: some tests need the public test files in ${sharedData()}.`);
