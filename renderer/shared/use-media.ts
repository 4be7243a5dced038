import { useSyncExternalStore } from 'react';

function mediaHook(query: string): () => boolean {
  const media = matchMedia(query);
  const watch = (onChange: () => void): (() => void) => {
    media.addEventListener('change', onChange);
    return () => media.removeEventListener('change', onChange);
  };
  return () => useSyncExternalStore(watch, () => media.matches);
}

export const useIsWide = mediaHook('(width >= 1380px)');
/** The same width as in phone.css. A phone on its side is narrower than this too. */
export const useIsPhone = mediaHook('(width < 1000px)');
