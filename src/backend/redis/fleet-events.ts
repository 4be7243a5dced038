import type { NewUrl } from '../../frontier/frontier.ts';

/** Targets that are parked without a reason were parked by the user. */
export type Parking = { type: 'park' | 'unpark'; targets: string[]; reason?: string };

/** What every member of a fleet has to learn, also one that joins later. They are kept in a stream, in order. */
export type FleetEvent =
  | { type: 'seeds'; seeds: Pick<NewUrl, 'url' | 'hops'>[] }
  | Parking
  | {
      type: 'robots';
      origin: string;
      target: string;
      /** By the server's clock. */
      atMs: number;
      state: 'queued' | 'failed' | 'skipped';
      reason?: string;
      file?: { status?: number; base64: string };
    };

export interface StreamEntry {
  id: string;
  json: string;
}

/** Hands on each event of the other processes once, whichever replies it arrives in. */
export class FleetEventReader {
  cursor = '0-0';

  constructor(
    private readonly process: string,
    private readonly learn: (event: FleetEvent) => void,
  ) {}

  read(entries: StreamEntry[]): void {
    for (const { id, json } of entries) {
      if (id.localeCompare(this.cursor, 'en', { numeric: true }) <= 0) continue;
      this.cursor = id;
      const event = JSON.parse(json) as FleetEvent & { by: string };
      if (event.by !== this.process) this.learn(event);
    }
  }
}
