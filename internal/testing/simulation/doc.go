// Package simulation plays seeded schedules of faults through every surface, on a virtual clock, against a tool that
// counts its own effects. One generator, one world and one oracle serve them all; a driver only speaks its surface's API.
//
// A quick share runs under go test. This is the full run, with 1,000 schedules on each surface and 100,000 on the engine:
//
//	go test ./internal/testing/simulation -v -full -timeout 1h
//
// A failure prints its seed, the simplest schedule that still fails, and what happened in it.
package simulation
