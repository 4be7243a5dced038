// The step between the transport and the archive that keeps a session's secrets out of bodies and URLs.

import { ResponseBlock } from '../archive/records.ts';
import { readUpTo } from '../archive/stored-response.ts';
import { decodeBody } from '../inspect/decode.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import { REDACTED, type Redactor } from '../transport/redactor.ts';
import type { Exchange } from '../transport/transport.ts';
import { type CaptureRequest, isGet } from './request.ts';

const ABOUT_SESSION = /log[-_]?[io]n|sign[-_]?[io]n|auth(?!or)|token|session|refresh|renew|csrf/i;
const NOT_TEXT =
  /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|wasm|x-tar|x-iso|vnd\.(?!.*json)))/i;
const CODE = /script|css/i;

export interface Exchanged {
  request: CaptureRequest;
  exchange: Exchange;
  block: ResponseBlock | null;
}

interface Redaction {
  redactor: Redactor;
  /** The target whose session the request belongs to. */
  owner: string;
  maxBytes: number;
  spoolDir: string;
}

/** The request and its response as they may be stored. The block is a new one only if its body held a secret. */
export async function redact({ request, exchange, block }: Exchanged, redaction: Redaction): Promise<Exchanged> {
  const { redactor, owner } = redaction;
  const isAboutSession = Boolean(request.login) || ABOUT_SESSION.test(new URL(request.url).pathname);
  const sent = request.body && Buffer.from(request.body).toString('latin1');
  if (sent) redactor.learnText(sent, owner, isAboutSession);

  const headers = exchange.head?.headers ?? [];
  const received = block && (await textOf(block, headers, exchange.truncated !== null, redaction.maxBytes));
  const type = headerValue(headers, 'content-type') ?? '';
  if (received && /script/i.test(type)) redactor.learnScriptFile(received);
  if (received && (!CODE.test(type) || (isAboutSession && !request.login))) {
    redactor.learnText(received, owner, isAboutSession);
    if (isAboutSession && !isGet(request)) redactor.learnGrant(received, owner);
  }

  const scrub = (text: string): string => redactor.scrub(text);
  // A script may have hashed or encoded the password in any way, so nothing of a login's body is kept.
  const keptSent = sent && (request.login ? REDACTED : scrub(sent));
  const keptReceived = received && scrub(received);
  const redacted = {
    request: [...(exchange.redacted?.request ?? [])],
    response: [...(exchange.redacted?.response ?? [])],
  };
  let [requestHead, { body }] = [scrub(exchange.requestHead.toString('latin1')), request];
  if (keptSent !== sent) {
    body = Buffer.from(keptSent ?? '', 'latin1');
    requestHead = withLength(requestHead, body.length);
    redacted.request.push('body');
  }
  let keptHeaders = headers.map(([name, value]): HeaderList[0] => [
    name,
    /^(location|refresh)$/i.test(name) ? scrub(value) : value,
  ]);
  let keptBlock = block;
  if (block && keptReceived && keptReceived !== received) {
    keptHeaders = keptHeaders.filter(([name]) => !/^content-encoding$/i.test(name));
    const head = withLength(block.head.toString('latin1'), keptReceived.length).replace(
      /\n(?=content-encoding:)/gi,
      '\nX-Orig-',
    );
    keptBlock = new ResponseBlock(Buffer.from(head, 'latin1'), keptHeaders, redaction.spoolDir);
    await keptBlock.write(Buffer.from(keptReceived, 'latin1'));
    redacted.response.push('body');
  }
  return {
    request: { ...request, url: scrub(request.url), parent: request.parent && scrub(request.parent), body },
    exchange: {
      ...exchange,
      requestHead: Buffer.from(requestHead, 'latin1'),
      head: exchange.head && { ...exchange.head, headers: keptHeaders },
      redacted,
    },
    block: keptBlock,
  };
}

/** The decoded body as Latin-1, which keeps every byte. Null for media, and for what cannot be decoded. */
async function textOf(
  block: ResponseBlock,
  headers: HeaderList,
  partial: boolean,
  maxBytes: number,
): Promise<string | null> {
  if (block.body.size > maxBytes || NOT_TEXT.test(headerValue(headers, 'content-type') ?? '')) return null;
  try {
    await block.body.finish();
    const { bytes } = await readUpTo(block.body.read(), maxBytes);
    const decoded = await decodeBody(bytes, headers, { maxBytes, partial });
    return decoded.subarray(0, 512).includes(0) ? null : decoded.toString('latin1');
  } catch {
    return null;
  }
}

const withLength = (head: string, bytes: number): string =>
  head.replace(/(\ncontent-length:)[^\r\n]*/gi, `$1 ${bytes}`);
