"""The SDK that Langflow's custom components run on, under the names of `lfx` and `langflow`.

Importing it does all the set-up that runs can share, short of loading pandas.
"""

from flowpen.compat.warm_up import warm_up

warm_up()
