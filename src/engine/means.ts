import { startPracticeWeb } from '../demo/server.ts';
import type { Secrets } from '../settings/secrets.ts';
import type { Sharing } from './fleet/sharing.ts';

type PracticeWeb = Awaited<ReturnType<typeof startPracticeWeb>>;

/** What a run may need beside its collection. Whatever it has taken is closed when it ends. */
export class Means {
  private web: PracticeWeb | null = null;
  sharing: Sharing | null = null;

  constructor(private readonly secrets: Secrets) {}

  readonly serve = async (port: number): Promise<PracticeWeb> => {
    this.web = await startPracticeWeb({ port });
    return this.web;
  };

  readonly connect = async (redis: string): Promise<Sharing> => {
    // Loaded only here: without the setting, nothing needs Redis.
    const { openRedis, Sharing } = await import('./fleet/sharing.ts');
    this.sharing = new Sharing(await openRedis(redis, this.secrets));
    return this.sharing;
  };

  async close(): Promise<void> {
    await this.web?.close();
    await this.sharing?.close();
  }
}
