type DecodeFault = 'too-large' | 'truncated' | 'corrupt' | 'unsupported';

export class DecodeError extends Error {
  override readonly name = 'DecodeError';
  readonly fault: DecodeFault;

  constructor(fault: DecodeFault, message: string) {
    super(message);
    this.fault = fault;
  }
}

export function endsEarly(format: string): DecodeError {
  return new DecodeError('truncated', `The ${format} data ends early.`);
}

export function damaged(format: string, detail: string): DecodeError {
  return new DecodeError('corrupt', `The ${format} data is damaged: ${detail}.`);
}
