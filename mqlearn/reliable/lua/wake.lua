-- Wake: end one worker's wait for jobs, so that it can stop. No job changes state.
-- Keys:      wake:<name>
-- Arguments: the random name that this worker waits under
-- Reply:     none

redis.call('LPUSH', key('wake', ARGV[1]), 'ring')
redis.call('PEXPIRE', key('wake', ARGV[1]), 5000)  -- in case it was not waiting
