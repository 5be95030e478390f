export { type Blobs, blobsOf } from './blobs';
export { BlobError, type BlobErrorCode, SET_A_STORE } from './errors';
