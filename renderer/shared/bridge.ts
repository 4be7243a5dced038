import type { Bridge, DesktopInput, DesktopName, DesktopOutput, Reply } from '../../src/protocol/desktop.ts';
import type { Input, Output, RequestName } from '../../src/protocol/requests.ts';
import { browserBridge } from './browser-bridge.ts';

export const bridge = (window as { andante?: Bridge }).andante ?? browserBridge;

async function unwrap<Result>(reply: Promise<Reply>): Promise<Result> {
  const settled = await reply;
  if ('error' in settled) throw new Error(settled.error);
  return settled.result as Result;
}

export function callEngine<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  return unwrap(bridge.engine({ name, input }));
}

export function callDesktop<Name extends DesktopName>(
  name: Name,
  input: DesktopInput<Name>,
): Promise<DesktopOutput<Name>> {
  return unwrap(bridge.desktop({ name, input }));
}
