import { type ReactNode, useEffect, useRef } from 'react';
import type { Input } from '../../src/protocol/requests.ts';
import { callEngine } from '../shared/bridge.ts';
import { useLoad } from '../shared/use-query.ts';

async function decode(input: Input<'picture'>): Promise<ImageBitmap | null> {
  const picture = await callEngine('picture', input);
  return picture && createImageBitmap(new Blob([picture.jpeg]));
}

/** A rendered page's picture. It is drawn on a canvas, since the monitor's policy lets it load only its own images. */
export function Picture({ id, size, fallback }: Input<'picture'> & { fallback?: ReactNode }): ReactNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { data, isCurrent } = useLoad(`${id} ${size}`, () => decode({ id, size }));
  const bitmap = isCurrent ? data : undefined;
  useEffect(() => {
    if (bitmap) canvas.current?.getContext('2d')?.drawImage(bitmap, 0, 0);
  }, [bitmap]);
  if (!bitmap) return isCurrent ? fallback : null;
  return (
    <canvas ref={canvas} role="img" aria-label={`The page's ${size}`} width={bitmap.width} height={bitmap.height} />
  );
}
