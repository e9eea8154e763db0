// Package task follows one task from start to end: an agent cancels an order, refunds it and tells the customer.
// It goes through real processes of the proxy, the gateway and the server, or through a library. It holds only tests, for Unix.
package task
