const TRACKING_NAME =
  /^(?:utm_\w+|[gdy]clid|gclsrc|[gw]braid|fbclid|msclkid|twclid|ttclid|igshid|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|(?:pk|mtm)_(?:campaign|source|medium|kwd|keyword|content|cid)|phpsessid|jsessionid|aspsessionid\w*|session_?id|oscsid|zenid|cfid|cftoken)(?:=|$)/i;
/** `sid` is as often a story's number, so it goes only when its value looks like a session. */
const SESSION_VALUE = /^s(?:id)?=[\da-f]{32}$/i;

/** Leaves the other parameters exactly as they were written. */
export function withoutTracking(href: string): string {
  const queryAt = href.indexOf('?');
  const path = (queryAt < 0 ? href : href.slice(0, queryAt)).replace(/;(?:jsessionid|phpsessid)=[^/;]*/gi, '');
  if (queryAt < 0) return path;
  const parameters = href.slice(queryAt + 1).split('&');
  const kept = parameters.filter((parameter) => !TRACKING_NAME.test(parameter) && !SESSION_VALUE.test(parameter));
  return kept.length > 0 ? `${path}?${kept.join('&')}` : path;
}
