import QuickLRU from 'quick-lru';
import type { Inspection, Variant } from '../inspect/job.ts';
import { isPlaylistUrl } from '../inspect/mime.ts';
import { formatBytes } from '../protocol/format.ts';
import type { CaptureRequest } from './request.ts';

interface Playlist {
  /** Shared by a master and all below it. */
  spent: { bytes: number };
  variants?: Variant[];
}

/**
 * What one playlist cannot know by itself: the variants that its master offered, and the bytes that its stream has
 * really taken, whatever was estimated. It is kept in memory, so after a resume a stream's count starts again.
 */
export class Streams {
  private readonly playlists = new QuickLRU<string, Playlist>({ maxSize: 10_000 });

  variantsFor({ url }: CaptureRequest): Variant[] | undefined {
    return this.playlists.get(url)?.variants;
  }

  /** Why this part of a stream is not to be fetched, if it is not. */
  refusalOf(request: CaptureRequest, maxBytes: number): string | null {
    const isSpent = (this.parentOf(request)?.spent.bytes ?? 0) >= maxBytes;
    return isSpent ? `Its stream has reached the limit of ${formatBytes(maxBytes)} (maxPlaylistBytes)` : null;
  }

  count(request: CaptureRequest, bytes: number): void {
    const parent = this.parentOf(request);
    if (parent && !this.playlists.has(request.url)) parent.spent.bytes += bytes;
  }

  learn(request: CaptureRequest, { playlists, redirectTo }: Inspection): void {
    const parent = this.parentOf(request);
    if (!parent && !playlists) return;
    const spent = parent?.spent ?? { bytes: 0 };
    const variants = this.variantsFor(request);
    if (playlists || redirectTo) this.playlists.set(request.url, { spent, variants });
    if (redirectTo && variants) this.playlists.set(redirectTo, { spent, variants });
    for (const [url, offered] of playlists ?? []) this.playlists.set(url, { spent, variants: offered });
  }

  private parentOf({ parent, purpose }: CaptureRequest): Playlist | undefined {
    if (purpose !== 'requisite' || !parent) return undefined;
    // An earlier process, or another worker, may have read it.
    if (isPlaylistUrl(parent) && !this.playlists.has(parent)) this.playlists.set(parent, { spent: { bytes: 0 } });
    return this.playlists.get(parent);
  }
}
