// Package tiles is the sink that writes expiry lists for a tile cache.
//
// It gathers the tiles that changes dirty in a set, and writes the set as one
// file once changes pause, have gone on too long, or have filled it. Until that
// file is durable it acknowledges none of those changes, so a crash can
// repeat a tile but never lose one.
//
// A list of z/x/y lines cannot say "and all beneath it", which a huge shape
// needs. Those tiles are therefore named again in a second file.
package tiles
