import { createRequire } from 'node:module';

/** A package that is loaded when it is first used. Most commands need few of them, and each takes 20 to 80 ms. */
export function onDemand<Package>(name: string): () => Package {
  let loaded: Package | undefined;
  return () => {
    loaded ??= createRequire(import.meta.url)(name) as Package;
    return loaded;
  };
}
