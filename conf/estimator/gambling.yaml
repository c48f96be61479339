# Cover and King's estimate, from a person's bets.
_target_: entrolab.estimators.Gambling
bets: null  # A CSV file.
odds: 27  # What a winning bet pays for 1. It changes the capital, not the estimate.
split: auto
