import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { UsageError } from '../protocol/errors.ts';
import { TOKEN_SUBPROTOCOL } from '../protocol/remote.ts';
import { bareHost } from '../protocol/url.ts';

export interface Denial {
  status: 401 | 403;
  text: string;
}

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();
export const randomKey = (): string => randomBytes(24).toString('base64url');

export function isLoopback(name: string): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(bareHost(name));
}

/** Who may talk to the server. */
export class Access {
  private readonly digest: Buffer;
  private readonly allowed: URL[];

  constructor(
    token: string,
    private readonly boundHost: string,
    allowedHosts: string[],
  ) {
    if (!/^[\x21-\x7e]{8,512}$/.test(token))
      throw new UsageError(
        'The token must be 8 to 512 ASCII characters with no spaces. Leave it out for a random one.',
      );
    this.digest = digestOf(token);
    this.allowed = allowedHosts.map((name) => {
      const url = URL.parse(name.includes('://') ? name : `http://${name}`);
      if (url?.hostname && !url.hostname.includes('*')) return url;
      throw new UsageError(`--allow-host takes one name, such as crawl.example.org, but is "${name}".`);
    });
  }

  /** Against DNS rebinding: a foreign name that resolves to this machine would make its pages same-origin. */
  checkHost({ headers }: IncomingMessage): Denial | null {
    const name = URL.parse(`http://${headers.host ?? ''}`)?.hostname ?? '';
    const isOwn = isIP(bareHost(name)) !== 0 || [this.boundHost, hostname()].some((own) => own.toLowerCase() === name);
    if (isLoopback(name) || (isOwn && !isLoopback(this.boundHost))) return null;
    if (this.allowed.some((url) => url.hostname === name)) return null;
    return { status: 403, text: `This server does not answer to "${name}". Start it with --allow-host ${name}.` };
  }

  /** Programs send no Origin; a page of another site must. */
  checkOrigin({ headers: { origin, host } }: IncomingMessage): Denial | null {
    if (origin === undefined) return null;
    const from = URL.parse(origin);
    const isOwn = from && from.host === URL.parse(`${from.protocol}//${host}`)?.host;
    if (isOwn || this.allowed.some((url) => url.host === from?.host)) return null;
    return { status: 403, text: `Pages of ${origin} may not use this server. --allow-host lets a proxy's name in.` };
  }

  checkToken({ headers }: IncomingMessage): Denial | null {
    const offered = headers['sec-websocket-protocol']
      ?.split(/\s*,\s*/)
      .find((name) => name.startsWith(TOKEN_SUBPROTOCOL));
    const token =
      /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ??
      Buffer.from(offered?.slice(TOKEN_SUBPROTOCOL.length) ?? '', 'hex').toString();
    if (timingSafeEqual(digestOf(token), this.digest)) return null;
    return { status: 401, text: token === '' ? 'The token is missing.' : 'The token is wrong.' };
  }
}

export const isServedVariable = (name: string): boolean => /^(ANDANTE_(?!TOKEN$)|(https?|all|no)_proxy$)/i.test(name);

/** The variables that a served engine sees. A client can name any of them in a config, and have it sent to a site. */
export function servedEnvironment(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(environment).filter(([name]) => isServedVariable(name)));
}
