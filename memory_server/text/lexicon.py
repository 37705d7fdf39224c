"""The word lists that the ranker was fitted with, mostly English and Chinese."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They say nothing of a text's topic, and are not indexed.
STOP_WORDS = word_set("""
a about above after again against all also am an and any are aren as at be because been before
being below between both but by can cannot could couldn d did didn do does doesn doing don down
during each few for from further had hadn has hasn have haven having he her here hers herself him
himself his how i if in into is isn it its itself just ll m me might more most must my myself no nor
not now of off on once only or other our ours ourselves out over own re s same shall she should
shouldn so some such t than that the their theirs them themselves then there these they this those
through to too under until up us ve very was wasn we were weren what when where which while who whom
whose why will with would wouldn you your yours yourself yourselves
的 了 是 我 你 您 他 她 它 们 吗 呢 吧 啊 呀 哦 嗯 在 有 和 与 也 都 就 还 很 这 那 哪
什 么 个 着 过 得 地 把 被 给 对 要 会 能 不 没 谁 怎 一 些 儿
""")

# Forms that a stemmer does not bring together.
BASE_FORMS = dict(
    pair.split(":")
    for pair in word_set("""
    ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
    brought:bring built:build came:come caught:catch chose:choose chosen:choose drank:drink
    drew:draw drawn:draw drove:drive driven:drive felt:feel flew:fly flown:fly forgot:forget
    found:find gave:give given:give goes:go went:go gone:go got:get gotten:get grew:grow grown:grow
    heard:hear held:hold kept:keep knew:know known:know lost:lose made:make met:meet paid:pay
    ran:run rode:ride said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell
    spent:spend spoke:speak swam:swim taught:teach thought:think told:tell took:take taken:take
    won:win wore:wear wrote:write written:write children:child kid:child kids:child men:man
    women:woman feet:foot teeth:tooth wives:wife mom:mother mum:mother dad:father
    favourite:favorite colour:color
    """)
)

# A prompt that is made only of these and of stop words is small talk.
PLEASANTRIES = word_set("""
hi hello hey hiya howdy yo morning afternoon evening night goodnight thanks thank thx ty cheers ok
okay k alright yes yeah yep yup nope nah sure great good nice cool awesome amazing wonderful lovely
perfect excellent brilliant fine wow oh ah hmm hm um huh haha hahaha lol glad sorry oops congrats
congratulations bye goodbye later see soon welcome sounds looks appreciate appreciated please luck
really totally definitely absolutely exactly right agreed understood noted got gotcha much lot
worries problem mind never makes sense go going ahead continue well done helpful helps
take care day today tomorrow talk let interesting fair enough true works
你好 您好 早上好 晚上好 早安 晚安 早 嗨 谢谢 多谢 感谢 好 行 可以 明白 知道 收到 再见
拜拜 哈 太 棒 不错
没问题 没事 没关系 辛苦 继续 非常 真 啦 客气 明天见 抱歉 对不起 厉害 懂
спасибо привет пока хорошо ладно ок ありがとう ございます こんにちは おはよう 감사합니다 안녕하세요
""")

# In a query, these speak of the conversation and not of its topic.
FRAMING = word_set("""
tell say mention remember recall remind summary summarize summarise overview recap conversation
discuss talk chat please ever many much kind user give list type different various specific aspect
detail include across throughout
记得 告诉 提到 说 时候 多少 请 帮 下 总结 里
""")

# A state, and the words that tell of its change: "I moved" answers "where do I live?".
CHANGES_OF_STATE = {
    "live": "move relocate",
    "address": "move",
    "work": "job join hire",
    "job": "work hire promote",
    "use": "switch",
    "用": "换成 换了",
    "住": "搬 搬到 搬去 搬家",
    "工作": "入职 跳槽 上班",
}
# "Who am I?" has only stop words, and looks for these.
NAME_WORDS = ("name", "叫", "名字")

FIRST_PERSON = word_set("i my me mine myself we our us 我 咱 я мой моя мне меня")
SECOND_PERSON = word_set("you your yours 你 您 ты вы")
TIME_WORDS = word_set("""
yesterday today tonight tomorrow ago last next recently since just soon week weeks weekend month
months year years monday tuesday wednesday thursday friday saturday sunday
昨 今天 明天 前天 最近 刚 周 星期 月 年
""")
NUMBER_WORDS = word_set("""
two three four five six seven eight nine ten twice second third
两 二 三 四 五 六 七 八 九 十 百 千 万
""")
PAST_WORDS = word_set("went got had took made was were did saw met bought 了 过")
HABIT_WORDS = word_set("""
always never usually prefer prefers favorite favourite allergic 总是 从不 通常 喜欢 最爱 过敏
""")
NEGATIONS = word_set("no not never t cannot without 不 没 别 не нет")
CHANGE_WORDS = word_set("""
now nowadays anymore longer moved relocated switched changed updated replaced upgraded rescheduled
postponed renamed quit stopped sold new instead actually correction joined raised increased
现在 搬 换 改 不再 辞 跳槽 戒 新 推迟
""")
ACKNOWLEDGEMENTS = word_set("""
thanks thank ok okay yeah yes sure hmm wow that sounds got great cool no 好 谢 嗯 对 是 哇
""")
