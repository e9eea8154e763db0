// Package clients tests the Python and TypeScript clients from outside, with each test written once for both.
package clients
