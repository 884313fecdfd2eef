// Package geo reads the hex EWKB that PostGIS prints for a geometry or a
// geography, and gives its bounds and its GeoJSON.
//
// The reader is its own because it must be exact for every type and dimension
// that PostGIS has, and orb's has two dimensions and no curves. It needs no database:
// what does is in package postgis below this one, and map tiles are in package tile.
package geo
