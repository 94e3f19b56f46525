from tests.exercises.answers import right, wrong


@right("warm-up")
def add_in_a_loop(prices):
    total = 0
    while prices:
        total += prices.pop()
    return total


@wrong("warm-up", says="returned None, not 9")
def forget_to_return(prices):
    sum(prices)


@wrong("warm-up", says="returned 3, not 6")
def add_the_first_two(prices):
    return prices[0] + prices[1]
