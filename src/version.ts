import manifest from '../package.json' with { type: 'json' };

export const VERSION: string = manifest.version;
/** The name that robots.txt groups are matched against. */
export const PRODUCT_TOKEN = 'Andante';
