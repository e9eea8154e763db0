// Package benchmark measures the built command on generated traces. Each
// benchmark reports a ratio of two things timed in the same run.
package benchmark
