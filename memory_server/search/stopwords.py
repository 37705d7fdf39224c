"""Words that say nothing of a text's topic."""

ENGLISH = """
a about above after again against all also am an and any are aren as at be because been before
being below between both but by can cannot could couldn d did didn do does doesn doing don down
during each few for from further had hadn has hasn have haven having he her here hers herself him
himself his how i if in into is isn it its itself just ll m me might more most must my myself no nor
not now of off on once only or other our ours ourselves out over own re s same shall she should
shouldn so some such t than that the their theirs them themselves then there these they this those
through to too under until up us ve very was wasn we were weren what when where which while who whom
whose why will with would wouldn you your yours yourself yourselves
"""
RUSSIAN = """
а бы был была были было в вам вас во вот вы где да для до его ее ему если есть еще же за и из или им
их к как какая какие какой когда кто ли меня мне мои мой моя мы на нас не нет но ну о об он она они
оно от по с со так там тебе тебя то ты у уже что это этот я
"""
CHINESE = (
    "的了是我你您他她它们吗呢吧啊呀哦嗯在有和与也都就还很这那哪什么个着过得地把被给对要会能不没谁怎"
)

STOP_WORDS = frozenset(f"{ENGLISH} {RUSSIAN}".split()) | frozenset(CHINESE)
