import type { Site } from '../site.ts';
import { createDocs } from './docs.ts';
import { createForum } from './forum.ts';
import { createLibrary } from './library.ts';
import { createNews } from './news.ts';
import { createPhotos } from './photos.ts';
import { createRecipes } from './recipes.ts';
import { createShop } from './shop.ts';
import { createWiki } from './wiki.ts';

/** Each site has about as many URLs as its limit lets through in three or four minutes. */
export function createSites(): Site[] {
  const creators = [
    createShop,
    createNews,
    createWiki,
    createRecipes,
    createPhotos,
    createLibrary,
    createForum,
    createDocs,
  ];
  return creators.map((create) => create());
}
