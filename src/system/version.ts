import manifest from '../../package.json' with { type: 'json' };

export const VERSION: string = manifest.version;
export const ELECTRON_VERSION: string = manifest.devDependencies.electron;
/** The name that robots.txt groups are matched against. */
export const PRODUCT_TOKEN = 'Andante';
