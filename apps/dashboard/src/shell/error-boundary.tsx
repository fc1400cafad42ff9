import { Component, type ReactNode } from 'react';
import { Problem } from '../ui/parts';

/** Keeps a fault in one part from blanking the whole page. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError({ message }: Error): { error: Error } {
    return { error: new Error(`This could not be shown: ${message}`) };
  }

  override render(): ReactNode {
    return this.state.error ? <Problem error={this.state.error} /> : this.props.children;
  }
}
