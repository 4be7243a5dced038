import type { HttpHead } from '../archive/http-head.ts';
import { headerValue } from '../protocol/headers.ts';
import { FetchError } from './fetch-error.ts';

export const BAD_CREDENTIALS = 'The proxy refused the user name or password';
export const PAYMENT_DUE = 'The proxy asks for payment (402)';

/** The proxy is up, but refuses the credentials or wants payment. */
export const isDenial = ({ message }: FetchError): boolean => message === BAD_CREDENTIALS || message === PAYMENT_DUE;

const PROXY_SERVER = /^(tinyproxy|privoxy|mitmproxy|3proxy|polipo|ccproxy)/i;
const ERROR_HEADER = /^(x-squid-error|x-(luminati|brd|crawlera|smartproxy|webshare|proxy)-err.*|zyte-error.*)$/i;

/**
 * Outside a tunnel, a proxy's own error page arrives just as the site's answer would. Null for the site's.
 * A request to slow down is always taken as the site's, because waiting does no harm if that is wrong.
 */
export function proxyErrorIn({ status, headers }: HttpHead): FetchError | null {
  const isWait = status === 429 || headerValue(headers, 'retry-after') !== undefined;
  if (status < 400 || (isWait && status !== 407)) return null;
  const isPassedOn = headerValue(headers, 'via') !== undefined;
  const server = headerValue(headers, 'server');
  const isSigned =
    PROXY_SERVER.test(server ?? '') ||
    headers.some(([name]) => ERROR_HEADER.test(name)) ||
    /;\s*error=(dns_|destination_|connection_|proxy_)/.test(headerValue(headers, 'proxy-status') ?? '');
  const isOwn = isSigned || !isPassedOn || headerValue(headers, 'proxy-authenticate') !== undefined;
  if ((status === 407 && isOwn) || (status === 401 && isSigned)) return new FetchError('exit', BAD_CREDENTIALS);
  const isBareGatewayError = (status === 502 || status === 504) && !server && !isPassedOn;
  return isSigned || isBareGatewayError ? new FetchError('tunnel', `The proxy could not fetch it (${status})`) : null;
}

/** Some forward proxies close after every answer without saying so. */
export function proxyKeepsAlive({ headers }: HttpHead): boolean {
  return ['connection', 'proxy-connection'].some((name) => /keep-alive/i.test(headerValue(headers, name) ?? ''));
}
