// Package jsontext appends JSON strings and JSON documents to a buffer,
// without reflection or allocation. It is written by hand as it is on every event's
// path, and the libraries are slower: see BenchmarkString and BenchmarkCompact.
//
// Text from a SQL_ASCII database need not be UTF-8. Writing U+FFFD for each bad
// byte would be simpler, but two keys would then look the same. So a bad byte
// becomes the noncharacter U+FDD0 and the Latin-1 character of that byte. Where
// text holds such a pair itself, the bytes of its U+FDD0 count as bad, which
// keeps the mapping reversible.
package jsontext
