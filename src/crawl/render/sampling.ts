// `render: auto`: learns from samples of each family whether a browser adds anything to its pages.
import QuickLRU from 'quick-lru';
import { shapeOf } from '../../frontier/families/pattern.ts';
import { RecentHashes } from '../../frontier/families/yield.ts';
import { hashOf } from '../../inspect/fingerprint.ts';

/** Rendering stops after this many pages to which it added nothing new. Each page that gained earns some more. */
const [SAMPLES, EARNED_BY_GAIN] = [2, 8];
/** With the same scripts, this many such pages in a row make one sample enough for a further family. */
const KNOWN_QUIET_SCRIPTS = 4;
/** Less text than this is a button's label, a date or a counter. */
const MIN_GAINED_CHARS = 40;

/** What a page has in the browser that it has not in its response. */
export interface Gain {
  lines: string[];
  /** Links, and files that scripts asked for. */
  urls: string[];
}

export const isGain = ({ lines, urls }: Gain): boolean => urls.length > 0 || lines.join('').length >= MIN_GAINED_CHARS;

/** Takes a sample's result. Null: it was interrupted, and will come again. */
export type SampleReport = (gain: Gain | null) => void;

interface Group {
  gained: number;
  quiet: number;
  /** Samples that are being rendered. */
  pending: Set<Promise<void>>;
  passedOver: number;
}

export class RenderSampling {
  private readonly groups = new QuickLRU<string, Group>({ maxSize: 5000 });
  private readonly quietInARow = new QuickLRU<string, number>({ maxSize: 5000 });
  private readonly seen = new RecentHashes(null);

  /** Null if the page is not to be rendered. It waits for the samples that will decide that. */
  async choose(url: URL, scripts: string): Promise<SampleReport | null> {
    // A page that has other scripts than its family may do other things.
    const [key, scriptsKey] = [shapeOf(url).pattern, url.host].map((name) => `${name} ${hashOf(scripts)}`) as [
      string,
      string,
    ];
    const group = this.groups.get(key) ?? { gained: 0, quiet: 0, pending: new Set(), passedOver: 0 };
    this.groups.set(key, group);
    while (group.quiet + group.pending.size >= this.allowance(group, scriptsKey)) {
      if (group.pending.size > 0) await Promise.race(group.pending);
      // Spot checks, ever further apart.
      else if (++group.passedOver >= 32 && Number.isInteger(Math.log2(group.passedOver))) break;
      else return null;
    }
    let settle = (): void => {};
    const pending = new Promise<void>((resolve) => {
      settle = resolve;
    });
    group.pending.add(pending);
    return (gain) => {
      group.pending.delete(pending);
      settle();
      if (gain === null) return;
      const hasGained = isGain(this.newPartOf(gain, url.host));
      group[hasGained ? 'gained' : 'quiet']++;
      this.quietInARow.set(scriptsKey, hasGained ? 0 : (this.quietInARow.get(scriptsKey) ?? 0) + 1);
    };
  }

  private allowance({ gained }: Group, scriptsKey: string): number {
    const areScriptsKnown = (this.quietInARow.get(scriptsKey) ?? 0) >= KNOWN_QUIET_SCRIPTS;
    return (areScriptsKnown ? 1 : SAMPLES) + EARNED_BY_GAIN * gained;
  }

  /** A banner or a menu that scripts add to every page counts once. */
  private newPartOf({ lines, urls }: Gain, host: string): Gain {
    const isNew = (text: string): boolean => this.seen.add(hashOf(`${host} ${text}`));
    return { lines: lines.filter(isNew), urls: urls.filter(isNew) };
  }
}
