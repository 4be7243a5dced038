import { Component, type ReactNode } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { Empty } from '../shared/parts.tsx';

/** Keeps a fault in one screen from taking Pause and Stop with it. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { message: string | null }> {
  override state: { message: string | null } = { message: null };

  static getDerivedStateFromError(error: unknown): { message: string } {
    return { message: messageOf(error) };
  }

  override render(): ReactNode {
    const { message } = this.state;
    if (message === null) return this.props.children;
    return (
      <Empty title="This screen could not be drawn">
        {message}. The crawl is not affected; switch screens to try again.
      </Empty>
    );
  }
}
