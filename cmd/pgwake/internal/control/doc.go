// Package control lets a command act on a stream, whether or not it is running.
//
// Only one process can hold a state folder. Whoever holds it for more than a
// moment answers HTTP on a Unix socket in that folder, and the folder's
// permissions decide who may ask. A [Method] tries the socket first and else opens
// the folder itself. Both ways end in the same function, so a command does the
// same to a running stream and to a stopped one.
//
// A request is POST /METHOD with its arguments as JSON. The response's body is
// the method's output. A trailer holds its error as a JSON string, empty on success,
// so that a stream that fails or dies part-way is never taken for one that finished.
package control
