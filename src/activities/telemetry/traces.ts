/** OpenTelemetry spans with the GenAI conventions. They hold no prompt, argument or result. */
import {
  type Attributes,
  context,
  ProxyTracerProvider,
  ROOT_CONTEXT,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import type { Model } from '../../agent/model';
import type { Caller, CallUsage, ModelCall, ToolCall } from '../../protocol';

export interface OpenSpan {
  /** Spans that `work` makes become children of this one. */
  around<Value>(work: () => Value): Value;
  end(result: { error?: string; usage?: CallUsage }): void;
}

export class Traces {
  private readonly tracer: Tracer;

  constructor(enabled: boolean) {
    // A provider with no delegate records nothing.
    this.tracer = (enabled ? trace : new ProxyTracerProvider()).getTracer('holdfast');
  }

  /** A run outlives any process, so its root span marks only its start. Returns what its other spans name as parent. */
  begin(agent: string, runId: string, thread?: string): string | undefined {
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agent,
      'gen_ai.conversation.id': thread ?? runId,
      'holdfast.run.id': runId,
    };
    const span = this.tracer.startSpan(`invoke_agent ${agent}`, { attributes });
    const { traceId, spanId, traceFlags } = span.spanContext();
    span.end();
    return trace.isSpanContextValid(span.spanContext()) ? `${traceId}-${spanId}-${traceFlags}` : undefined;
  }

  model(call: ModelCall, { name, provider = 'custom' }: Model): OpenSpan {
    return this.open(call, 'chat', name, { 'gen_ai.provider.name': provider, 'gen_ai.request.model': name });
  }

  tool(call: ToolCall): OpenSpan {
    return this.open(call, 'execute_tool', call.tool, {
      'gen_ai.tool.name': call.tool,
      'gen_ai.tool.call.id': call.callId,
    });
  }

  private open(caller: Caller, operation: string, subject: string, attributes: Attributes): OpenSpan {
    const parent = caller.trace ? trace.setSpanContext(ROOT_CONTEXT, parse(caller.trace)) : context.active();
    const span = this.tracer.startSpan(
      `${operation} ${subject}`,
      {
        kind: operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL,
        attributes: { 'gen_ai.operation.name': operation, 'gen_ai.agent.name': caller.agent, ...attributes },
      },
      parent,
    );
    return {
      around: (work) => context.with(trace.setSpan(context.active(), span), work),
      end({ error, usage }) {
        span.setAttributes({
          'gen_ai.usage.input_tokens': usage?.inputTokens,
          'gen_ai.usage.output_tokens': usage?.outputTokens,
          'error.type': error,
        });
        if (error) span.setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  }
}

function parse(text: string): SpanContext {
  const [traceId = '', spanId = '', flags] = text.split('-');
  return { traceId, spanId, traceFlags: Number(flags), isRemote: true };
}
