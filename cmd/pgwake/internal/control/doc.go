// Package control lets a command act on a stream, whether or not it is running.
//
// Only one process can hold a state folder. Whoever holds it for more than a
// moment answers HTTP on a Unix socket in that folder, and the folder's
// permissions decide who may ask. Attach tries the socket first and else opens
// the folder itself. Both ways end in the same methods of Owner, so a command
// does the same to a running stream and to a stopped one.
package control
