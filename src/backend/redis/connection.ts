import { isIP } from 'node:net';
import { Redis } from 'ioredis';
import { codeOf, messageOf, UsageError } from '../../protocol/errors.ts';
import { bareHost } from '../../protocol/url.ts';
import type { Script } from './script.ts';

const ANSWER_WITHIN_MS = 4000;
const RECONNECT_EVERY_MS = 500;
export const RETRY_UNAVAILABLE_MS = 500;

/** Redis is out of reach, or will not do the work just now. The message is for the user. */
export class RedisUnavailableError extends Error {
  override name = 'RedisUnavailableError';
}

/** One connection. A call fails at once while it is down, and is never sent twice. */
export class RedisConnection {
  /** Called when a call has failed for a reason that may pass. */
  onUnavailable: (reason: string) => void = () => {};
  /** Called on each new connection. The server may have restarted, and lost its last writes. */
  readonly reconnectListeners = new Set<() => void>();

  private constructor(
    private readonly client: Redis,
    /** Host and port, without credentials. */
    readonly address: string,
  ) {
    client.on('ready', () => {
      for (const listener of this.reconnectListeners) listener();
    });
  }

  static async open(url: string): Promise<RedisConnection> {
    if (!/^rediss?:\/\/[^/]/.test(url) || !URL.parse(url)) {
      throw new UsageError('The Redis URL must look like redis://host:6379, or rediss:// for TLS.');
    }
    // The client would take it, but it would be stored with the settings.
    if (new URL(url).searchParams.has('password')) {
      throw new UsageError('Give the password of Redis as redis://:PASSWORD@host, where it is kept secret.');
    }
    const { protocol, hostname, host: address } = new URL(url);
    const client = new Redis(url, {
      lazyConnect: true,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      connectTimeout: ANSWER_WITHIN_MS,
      commandTimeout: ANSWER_WITHIN_MS * 2,
      socketTimeout: ANSWER_WITHIN_MS,
      retryStrategy: () => RECONNECT_EVERY_MS,
      // After a failover the name leads to the new primary, while this connection stays with the demoted one.
      reconnectOnError: ({ message }) => message.includes('READONLY'),
      // Node sends no SNI unless told to, and hosted servers are routed by it. It may not hold an address.
      ...(protocol === 'rediss:' && !isIP(bareHost(hostname)) && { tls: { servername: hostname } }),
      protocol: 2,
    });
    let cause: unknown;
    client.on('error', (error) => {
      cause = error;
    });
    try {
      await client.connect();
      // A database that does not exist is reported as an event only, and the client would go on with number 0.
      if (cause) throw cause;
    } catch (error) {
      client.disconnect();
      const text = codeOf(cause) ?? messageOf(cause ?? error);
      if (/WRONGPASS|NOAUTH|invalid password/.test(text)) {
        throw new UsageError(`Redis at ${address} refused the password. Give it as redis://:PASSWORD@${address}.`);
      }
      throw new Error(`Cannot reach Redis at ${address} (${text}). Check the URL, and that the server is running.`);
    }
    return new RedisConnection(client, address);
  }

  async run<Input extends object, Reply>(script: Script<Input, Reply>, input: Input): Promise<Reply> {
    const argument = script.encode(input);
    const reply = await this.client
      .evalsha(script.digest, 0, argument)
      .catch((error: unknown) =>
        messageOf(error).startsWith('NOSCRIPT') ? this.client.eval(script.source, 0, argument) : Promise.reject(error),
      )
      .catch((error: unknown) => {
        const trouble = new RedisUnavailableError(this.inWords(error));
        this.onUnavailable(trouble.message);
        throw trouble;
      });
    return script.decode(reply as string);
  }

  close(): void {
    this.client.disconnect();
  }

  private inWords(error: unknown): string {
    const refusal = (error as Error).name === 'ReplyError' ? messageOf(error).replace(/\.? script: .*/, '') : null;
    if (refusal === null || refusal.startsWith('LOADING')) return `Redis at ${this.address} cannot be reached`;
    if (refusal.includes('NOFLEET')) return `The fleet is no longer in Redis at ${this.address}`;
    return `Redis at ${this.address} refuses the work (${refusal})`;
  }
}

/** For `catch`: null in place of a trouble that the connection has already reported. */
export function nullIfUnavailable(error: unknown): null {
  if (error instanceof RedisUnavailableError) return null;
  throw error;
}
