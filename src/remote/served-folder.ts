import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { isCollection } from '../collection/collection.ts';
import { UsageError } from '../protocol/errors.ts';
import { freshFolder } from './folders.ts';

/** Follows links as far as the path exists. Throws for a link that leads nowhere, since writing would follow it. */
function realPath(path: string): string {
  if (lstatSync(path, { throwIfNoEntry: false }) || dirname(path) === path) return realpathSync.native(path);
  return join(realPath(dirname(path)), basename(path));
}

/** The one collection, or the folder of collections, that clients are kept inside. */
export class ServedFolder {
  readonly root: string;

  constructor(
    dir: string,
    readonly isOneCollection = isCollection(dir),
  ) {
    if (existsSync(dir) && !statSync(dir).isDirectory())
      throw new UsageError(`${dir} is a file. Name a collection, or a folder of collections.`);
    this.root = realPath(resolve(dir));
  }

  /** The real place of a client's path, which may be relative to the root. The error does not tell what is outside. */
  inside(path: string): string {
    try {
      const real = realPath(resolve(this.root, path));
      const way = relative(this.root, real);
      if (way.split(sep)[0] !== '..' && !isAbsolute(way)) return real;
    } catch {}
    throw new UsageError(`${path} is outside ${this.root}, which is all that this server serves. Name a place in it.`);
  }

  collectionAt(path: string): string {
    const dir = this.inside(path);
    if (this.isOneCollection === (dir === this.root)) return dir;
    throw new UsageError(
      this.isOneCollection
        ? `This server serves only the collection ${this.root}.`
        : `${this.root} holds the collections. Name a folder in it.`,
    );
  }

  suggest(name: string): string {
    return this.isOneCollection ? this.root : freshFolder(this.root, name);
  }

  /** The folders of its collections. */
  dirs(): string[] {
    if (!existsSync(this.root)) return [];
    const folders = readdirSync(this.root, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    return (this.isOneCollection ? [this.root] : folders.map(({ name }) => join(this.root, name))).filter(isCollection);
  }
}
