// Package predict asks pods for predictions through port-forwards, and judges their answers.
//
// A Check is the requests, read from Documents, and what counts as a good answer. An Asker uses it in two ways:
//
//   - Ask sends the first request to a pod of a release.
//   - Examine sends all requests to the pod of a copy. It may also send them to a live pod, which gives a
//     Comparison. Rows with labels give an Accuracy. Limits judge both.
//
// A protocol (seldon, tensorflow or v2) says what a request and an answer look like. A transport, HTTP or gRPC,
// carries them, and is all that knows of status codes.
package predict
