// Package block holds the configuration of one of nginx's blocks, and turns it into filters in nginx's order.
package block
