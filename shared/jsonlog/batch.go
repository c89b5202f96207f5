package jsonlog

// maxPending is how many bytes a batch holds back.
const maxPending = 64 << 10

// Batch calls write, and joins the records that the named channel gets meanwhile
// into few writes. They have all reached the operating system when it returns.
func (l *Log) Batch(name string, write func()) {
	if c := l.channel(name, 0); c != nil {
		c.beginBatch()
		defer c.endBatch()
	}
	write()
}

func (c *channel) beginBatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batches++
}

func (c *channel) endBatch() {
	c.mu.Lock()
	c.batches--
	err := c.flush()
	c.mu.Unlock()
	if err != nil {
		c.log.cannotStore(err)
	}
}
