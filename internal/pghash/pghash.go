// Package pghash computes what Postgres's own hash functions give on a
// little-endian server, so that the index and a table can be compared by sums.
// The algorithm is Bob Jenkins's public-domain lookup3, with Postgres's start
// value and last block.
package pghash

import (
	"encoding/binary"
	"math/bits"
)

// Sum32 is hashtext, and for a uuid's bytes uuid_hash.
func Sum32(data []byte) uint32 { return uint32(Sum64(data, 0)) }

// Sum64 is hashtextextended.
func Sum64(data []byte, seed uint64) uint64 {
	start := 0x9e3779b9 + uint32(len(data)) + 3923095
	a, b, c := start, start, start
	// A seed is mixed in like a first block. Sharing the loop keeps the mixing inline.
	for seeding := seed != 0; seeding || len(data) >= blockSize; seeding = false {
		if seeding {
			a, b = a+uint32(seed>>32), b+uint32(seed)
		} else {
			a, b, c = a+word(data), b+word(data[4:]), c+word(data[8:])
			data = data[blockSize:]
		}
		a, c = mixStep(a, b, c, 4)
		b, a = mixStep(b, c, a, 6)
		c, b = mixStep(c, a, b, 8)
		a, c = mixStep(a, b, c, 16)
		b, a = mixStep(b, c, a, 19)
		c, b = mixStep(c, a, b, 4)
	}
	switch {
	case len(data) >= 8:
		a, b, c = a+word(data), b+word(data[4:]), c+shortWord(data[8:])<<8
	case len(data) >= 4:
		a, b = a+word(data), b+shortWord(data[4:])
	default:
		a += shortWord(data)
	}
	return final(a, b, c)
}

const blockSize = 12

func word(data []byte) uint32 { return binary.LittleEndian.Uint32(data) }

func shortWord(data []byte) (value uint32) {
	for i, b := range data {
		value |= uint32(b) << (8 * i)
	}
	return value
}

func mixStep(x, y, z uint32, rotation int) (newX, newZ uint32) {
	return (x - z) ^ bits.RotateLeft32(z, rotation), z + y
}

func final(a, b, c uint32) uint64 {
	c = finalStep(c, b, 14)
	a = finalStep(a, c, 11)
	b = finalStep(b, a, 25)
	c = finalStep(c, b, 16)
	a = finalStep(a, c, 4)
	b = finalStep(b, a, 14)
	c = finalStep(c, b, 24)
	return uint64(b)<<32 | uint64(c)
}

func finalStep(x, y uint32, rotation int) uint32 { return (x ^ y) - bits.RotateLeft32(y, rotation) }
