/** The few errors that prove that a request did nothing. One that is missing here is an unknown outcome, which is safe. */
import { type Link, statusOf } from './error-signs';

const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|UNABLE_TO_VERIFY_LEAF_SIGNATURE)$|(^|_)CERT(_|$)/;

/** 408 and 499 say that somebody stopped waiting. */
export const isRefusingStatus = (status = 0): boolean =>
  status === 501 || (status >= 400 && status < 500 && status !== 408 && status !== 499);

/** A refused SQL statement or gRPC call is no proof, because Holdfast cannot see whether an earlier one has committed. */
export const isRefusal = (link: Link): boolean =>
  isRefusingStatus(statusOf(link)) || NEVER_CONNECTED.test(String(link.code));

/** The client tried again or followed a redirect, so its error says nothing of the first request. */
export function followsAnotherRequest(link: Link): boolean {
  const { $metadata, request, code } = link;
  return (
    // fetch
    link.redirected === true ||
    link.response?.redirected === true ||
    // AWS
    Number($metadata?.attempts) > 1 ||
    // Stripe
    code === 'idempotency_key_in_use' ||
    // got
    Number(request?.retryCount) > 0 ||
    Number(request?.redirectUrls?.length) > 0 ||
    // axios
    Number((request?._redirectable ?? request)?._redirectCount) > 0
  );
}
