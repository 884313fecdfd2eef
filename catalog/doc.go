// Package catalog reads what tables and types the source has, and picks out
// those that the user asked for.
package catalog
