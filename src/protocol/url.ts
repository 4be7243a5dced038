export function withoutFragment(url: string): string {
  if (!URL.canParse(url)) return url;
  return new URL(url).href.replace(/#.*$/, '');
}

export const bareHost = (hostname: string): string => hostname.replace(/^\[|\]$/g, '');
export const portOf = (url: URL): number => Number(url.port) || (url.protocol === 'https:' ? 443 : 80);
