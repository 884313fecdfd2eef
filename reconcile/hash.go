package reconcile

import (
	"encoding/binary"
	"math/bits"
)

// postgresHash is what hashtext and uuid_hash give on a little-endian server:
// Bob Jenkins's public-domain lookup3, with Postgres's seed and last block.
func postgresHash(data []byte) uint32 {
	seed := 0x9e3779b9 + uint32(len(data)) + 3923095
	a, b, c := seed, seed, seed
	word := binary.LittleEndian.Uint32
	for ; len(data) >= 12; data = data[12:] {
		a, b, c = a+word(data), b+word(data[4:]), c+word(data[8:])
		a, c = stir(a, b, c, 4)
		b, a = stir(b, c, a, 6)
		c, b = stir(c, a, b, 8)
		a, c = stir(a, b, c, 16)
		b, a = stir(b, c, a, 19)
		c, b = stir(c, a, b, 4)
	}
	var tail [12]byte
	copy(tail[:], data)
	a, b, c = a+word(tail[:]), b+word(tail[4:]), c+word(tail[8:])<<8
	c = fold(c, b, 14)
	a = fold(a, c, 11)
	b = fold(b, a, 25)
	c = fold(c, b, 16)
	a = fold(a, c, 4)
	b = fold(b, a, 14)
	return fold(c, b, 24)
}

func stir(x, y, z uint32, turn int) (newX, newZ uint32) {
	return (x - z) ^ bits.RotateLeft32(z, turn), z + y
}

func fold(x, y uint32, turn int) uint32 { return (x ^ y) - bits.RotateLeft32(y, turn) }
