const pad = (value: number): string => String(value).padStart(2, '0');

export function clockTime(atMs: number): string {
  const time = new Date(atMs);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map(pad).join(':');
}

export function dateTime(atMs: number): string {
  const time = new Date(atMs);
  return `${time.getFullYear()}-${pad(time.getMonth() + 1)}-${pad(time.getDate())} ${clockTime(atMs)}`;
}

export function elapsed(durationMs: number): string {
  const seconds = Math.floor(durationMs / 1000);
  const rest = `${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}`;
  return seconds < 3600 ? rest : `${Math.floor(seconds / 3600)}:${rest}`;
}
