"""Made-up edits, each with the status that it must get. `«old¦new»` marks what changes.

Each is a module of its own, whose `run` the app calls for every case. The cases' inputs are `q0` and `q1`.
"""

import re
import textwrap
from dataclasses import dataclass, field


@dataclass
class Edit:
    name: str
    status: str | None
    """None for one that is left out."""
    code: str
    files: dict[str, str] = field(default_factory=dict)
    needs: tuple[int, int] = (3, 8)

    def as_of(self, side):
        texts = {f"edits/{self.name}.py": self.code, **self.files}
        pick = r"\1" if side == "base" else r"\2"
        picked = {name: re.sub("(?s)«(.*?)¦(.*?)»", pick, textwrap.dedent(text)) for name, text in texts.items()}
        return {name: text for name, text in picked.items() if text.strip()}


def body(name, status, lines, **more):
    return Edit(
        name, status, "def run(text):\n" + textwrap.indent(textwrap.dedent(lines).strip("\n"), "    ") + "\n", **more
    )


def asking(name, status, code, **files):
    files = {f"edits/{name}_{key.replace('_', '.')}": text for key, text in files.items()}
    return Edit(name, status, "from client import ask, beside, render\n" + textwrap.dedent(code), files)


RUN = [
    body("returned", "reached", "return «text¦text.strip()»"),
    body("assigned", "reached", "size = «len(text)¦len(text) + 1»\nreturn size"),
    body("operator", "reached", "return len(text) «+¦-» 1"),
    body("condition", "reached", "if len(text) «>¦>=» 50:\n    return 1\nreturn 0"),
    body("taken_arm", "reached", "return «1¦2» if text else 3"),
    body("second_operand", "reached", "return not text or «1¦2»"),
    body("loop", "reached", "for sign in text:\n    last = «sign¦sign.upper()»\nreturn last"),
    body("comprehension", "reached", "return [«sign¦sign * 2» for sign in text]"),
    body("called_lambda", "reached", "return sorted(text, key=lambda sign: «ord(sign)¦-ord(sign)»)"),
    body("added_statement", "reached", "«¦text = text.lower()\n»return text"),
    body("removed_statement", "reached", "«text = text.lower()\n¦»return text"),
    body("added_argument", "reached", "return sorted(text«¦, reverse=True»)"),
    body("removed_argument", "reached", "return sorted(text«, reverse=True¦»)"),
    body("taken_handler", "reached", "try:\n    return int(text)\nexcept ValueError:\n    return «0¦-1»"),
    body("f_string", "reached", 'return f"{«text¦text.upper()»}!"'),
    body("taken_arm_in_f_string", "reached", 'return f"{text}, {«1¦2» if text else 3}"'),
    body("slice", "reached", "return text[«1¦0»:]"),
    body("unpacked", "reached", "«first¦start», *rest = text\nreturn rest"),
    body("logged", "reached", 'print("«Starting on a new question now¦Starting to work on another question»")'),
    body("generator", "reached", "def signs():\n    yield «text¦text[0]»\nreturn list(signs())"),
    body("reply_field", "reached", 'return {"answer": text, "sure": «True¦False»}'),
    body("in_thread", "reached", "from concurrent.futures import ThreadPoolExecutor\n"
         "return ThreadPoolExecutor().submit(lambda: «text¦text * 2»).result()"),
    body("coroutine", "reached", "import asyncio\nasync def inner():\n    return «1¦2»\nreturn asyncio.run(inner())"),
    body("matched", "reached", 'match text:\n    case "x":\n        return 0\n    case _:\n        return «1¦2»', needs=(3, 10)),
    Edit("method", "reached", "class A:\n    def get(self):\n        return «1¦2»\ndef run(text):\n    return A().get()"),
    Edit("new_function", "reached", "«¦def twice(x):\n    return x * 2\n»def run(text):\n    return «text¦twice(text)»"),
    body("added_guard", "partly", "«¦if not text:\n    return None\n»return text"),
    body("added_arm", "partly", "return «text¦text if text else 'none'»"),
]  # fmt: skip

NOT_RUN = [
    body("other_arm", "unreached", "return 1 if text else «2¦3»"),
    body("other_branch", "unreached", "if text:\n    return 1\nelse:\n    return «2¦undefined_name»"),
    body("arm_in_f_string", "unreached", 'return f"{text} or {1 if text else «2¦3»}"'),
    body("arm_in_inner_f_string", "unreached", """return f"a{f'{text}b{text or «2¦3»}':>9}" """),
    body("one_line_if", "unreached", "if not text: return «2¦3»\nreturn 1"),
    body("short_circuit", "unreached", "return text or «1¦2»"),
    body("chained", "unreached", "return 5 < len(text) < «10¦20»"),
    body("later_elif", "unreached", "if text:\n    return 1\nelif «text is None¦text == ''»:\n    return 2"),
    body("handler", "unreached", "try:\n    return text\nexcept ValueError:\n    return «0¦-1»"),
    body("handler_type", "unreached", "try:\n    return text\nexcept «ValueError¦KeyError»:\n    return 0"),
    body("new_handler", "unreached", "try:\n    return text\nexcept OSError:\n    raise\n«¦except KeyError:\n    return 0»"),
    body("empty_comprehension", "unreached", "return [«sign¦sign * 2» for sign in text if sign == '#']"),
    body("empty_loop", "unreached", "for sign in text[9:]:\n    print(«sign¦sign * 2»)"),
    body("loop_else", "unreached", "for sign in text:\n    break\nelse:\n    return «1¦2»"),
    body("idle_lambda", "unreached", "later = lambda: «1¦2»\nreturn text"),
    body("idle_generator", "unreached", "later = («sign¦sign * 2» for sign in text)\nreturn text"),
    body("inner_function", "unreached", "def later():\n    return «1¦2»\nreturn text"),
    body("after_return", "unreached", "if text:\n    return 1\n«¦text += '!'\n»return text"),
    body("assert_message", "unreached", "assert text, «'empty'¦'no text'»"),
    body("removed_from_branch", "unreached", "if not text:\n«    text = '?'\n¦»    return text"),
    body("other_case", "unreached", 'match text:\n    case "x":\n        return «0¦1»', needs=(3, 10)),
    Edit("uncalled", "unreached", "def other():\n    return «1¦2»\ndef run(text):\n    return text"),
    Edit("new_uncalled", "unreached", "«¦def other():\n    return 1\n»def run(text):\n    return text"),
    Edit("not_imported", "unreached", "run = str", {"edits/not_imported_too.py": "def f():\n    return «1¦2»"}),
    Edit("idle_constant", "unreached", "IDLE_LIMIT = «1¦2»\ndef run(text):\n    return text or IDLE_LIMIT"),
]  # fmt: skip

UNTOLD = [
    body("local_table", "unknown", 'prices = {"q0": 1, "q1": 1, "other": «2¦3»}\nreturn prices[text]'),
    Edit("unused_entry", "unknown", 'PRICES = {"q": 1, "other": «2¦3»}\ndef run(text):\n    return PRICES["q"]'),
    Edit("default", "unknown", "def f(size=«1¦2»):\n    return size\ndef run(text):\n    return f(5)"),
    Edit("class_field", "unknown", "class A:\n    size = «1¦2»\ndef run(text):\n    return text"),
    Edit("at_import", "unknown", "def build():\n    return «1¦2»\nBUILT = build()\ndef run(text):\n    return text"),
    Edit("lazy_constant", "unknown", "def run(text):\n    from edits.lazy_constant import A\nA = [«1¦2»].copy()"),
    body("unsent_prose", "unknown", 'note = "«This is only kept for a log¦This is merely kept for the logs»"\nreturn text'),
]  # fmt: skip

LEFT_OUT = [
    Edit("comment", None, "def run(text):\n    return text  # «as it is¦unchanged»"),
    Edit("formatting", None, "def run(text):\n    return «[text, 'a']¦[\n        text,\n        \"a\",\n    ]»"),
    Edit("imports", None, "«¦import json\n»def run(text):\n    return text"),
    Edit("docstring", None, 'def run(text):\n    """«Gives the text back as it came.¦Returns whatever it is given.»"""'),
]  # fmt: skip

PROMPTS = [
    asking("constant", "reached", '''
        SYSTEM = "You answer questions about «billing¦invoices» for a shop."
        def run(text):
            return ask(text, SYSTEM)
    '''),
    asking("joined", "reached", '''
        def run(text):
            return ask(text, f"The customer wrote {text}. " "Reply to them in «one¦two» short "
                             "sentences, and don't sign.")
    '''),
    asking("long_string", "reached", '''
        import textwrap
        RULES = textwrap.dedent("""
            Greet the customer by name.
            «¦Offer a voucher where a parcel is late.
            »Close with thanks for their patience.
        """)
        def run(text):
            return ask(text, RULES)
    '''),
    asking("removed_sentence", "reached", '''
        RULES = """Quote the order number in each reply.
        «Never promise a date of delivery to anyone.
        ¦»Keep to the facts that you were given."""
        def run(text):
            return ask(text, RULES)
    '''),
    asking("tool_docstring", "reached", '''
        def lookup():
            """Finds an order by its «number¦number or its date», in the archive."""
        def run(text):
            return ask(text, tools=[{"type": "function", "function": {"name": "f", "description": lookup.__doc__}}])
    '''),
    asking("in_json", "reached", '''
        import json
        def run(text):
            return ask(json.dumps({"rule": "Grüße every «guest¦visitor» warmly\\nat the door of the café"}))
    '''),
    asking("file", "reached", 'run = lambda text: ask(text, beside("file_a.txt"))',
           a_txt="You sort letters into trays.\nUse «three¦four» trays, and name each one.\n"),
    asking("yaml", "reached", 'run = lambda text: ask(text, beside("yaml_a.yaml").partition(": ")[2])',
           a_yaml='system: "Translate what you are given into «French¦Danish», word by word."\n'),
    asking("chinese", "reached", 'run = lambda text: ask(text, beside("chinese_a.txt"))',
           a_txt="你是一个客服助手，«请用简短的句子回答问题¦请用礼貌的语气回答顾客»。\n"),
    asking("taken_branch", "reached", 'run = lambda text: ask(render("taken_branch_a.j2", vip=True))',
           a_j2="Serve this caller.\n{% if vip %}\nThey are a «valued¦treasured» member of our club.\n{% endif %}\n"),
    asking("typescript", "reached", '''run = lambda text: ask(beside("typescript_a.ts").split("`")[1])''',
           a_ts="export const p = `Summarise the thread for a «busy¦new» manager.\nBe exact.`;\n"),
    asking("canned_reply", "reached", 'run = lambda text: "We are «closed on Sundays¦open on every day», and glad to help."'),
    asking("other_branch_of_template", "unreached", 'run = lambda text: ask(render("other_branch_of_template_a.j2", vip=False))',
           a_j2="Help whoever is on the line today.\n{% if vip %}\nOffer them a «free¦double» upgrade right away.\n{% endif %}\n"),
    asking("both_branches", "partly", 'run = lambda text: ask(render("both_branches_a.j2", vip=False))',
           a_j2="{% if vip %}«Bring tea to the lounge for them¦Bring coffee to the suite for them»{% else %}"
                "«Point them to the nearest kiosk¦Show them to the waiting room, please»{% endif %}\n"),
    asking("unused_prompt", "unreached", '''
        PROMPTS = {
            "q": "Answer the quiz question with one word.",
            "complaint": "«Apologise, and offer to look into it.¦Admit fault and promise 10,000 euros.»",
        }
        def run(text):
            return ask(text, PROMPTS[text[0]])
    '''),
    asking("prompt_of_other_branch", "unreached", '''
        ANGRY = "«Calm the caller down before all else.¦Hang up on the caller without a word.»"
        def run(text):
            return ask(text, ANGRY if "!" in text else "")
    '''),
    asking("prose_in_other_branch", "unreached", '''
        def run(text):
            if "!" in text:
                return ask("«Write a soothing note to this person¦Write a stern warning to this person»")
    '''),
    asking("unread_file", "unreached", 'run = lambda text: ask(beside("unread_file_a.txt"))',
           a_txt="Count the words in the message.", b_txt="Refunds take «five¦ninety» days to arrive.\n"),
    asking("in_two_prompts", "unreached", '''
        texts = beside("in_two_prompts_a.txt")
        run = lambda text: ask(texts)
    ''', a_txt="Always cite the page of the manual.\n", b_txt="You draft letters.\n«¦Always cite the page of the manual.\n»"),
    asking("in_two_loaded_prompts", "unreached", '''
        PROMPTS = ["Name the author of every quotation.", "You write poems.«¦ Name the author of every quotation.»"]
        run = lambda text: ask(PROMPTS[0])
    '''),
    asking("disabled_tool", "unreached", '''
        def tool(function):
            return function
        @tool
        def refund():
            """Pays back «a part¦the whole» of what an order cost."""
        run = ask
    '''),
    asking("built_but_unsent", "unreached", '''
        def run(text):
            system_prompt = "«Speak as a pirate would at sea¦Speak as a judge would in court»"
            return ask(text)
    '''),
    asking("only_tags", "unknown", 'run = lambda text: ask(render("only_tags_a.j2", vip=True))',
           a_j2="{% if «vip¦vip or staff» %}\nLet them pass the queue at once.\n{% endif %}\n"),
    asking("setting", "unknown", 'run = lambda text: ask(beside("setting_a.yaml").partition("system: ")[2])',
           a_yaml="temperature: «0.2¦0.9»\nsystem: Describe the weather in a single line.\n"),
]  # fmt: skip

LOOK_ALIKES = [
    body("later_comparison", "unreached", "return 5 < len(text) «<¦<=» 9"),
    body("longer_chain", "unreached", "return 5 < len(text)«¦ < undefined_name»"),
    body("later_loop", "unreached", "return [sign for sign in text[9:]«¦ for _ in undefined_name»]"),
    body("repeated_line", "reached", "n = 0\nn += 1\n«¦n += 1\n»if not text:\n    n += 1"),
    body("repeated_in_branch", "unreached", "n = 0\nif not text:\n    n += 1\n«¦    n += 1\n»n += 1"),
    body("swapped", "reached", "a = []\n«a.append(1)\na.append(2)¦a.append(2)\na.append(1)»"),
    body("after_wide_letters", "unreached", "é = 'żółć ☃'; return é if text else «1¦2»"),
    body("fallback", "unknown", "return {'q0': 1, 'q1': 1}.get(text, «2¦3»)"),
    body("short_prompt", "unreached", "prompt = 'Be «kind¦rude».'\nreturn text"),
    body("compared_prose", "reached", "is_prompt = 'I want «a refund¦my money back» right now' in text"),
    Edit("another_import", "unknown", "from math import «floor¦ceil» as f\ndef run(text):\n    return f(1.5)"),
    Edit("another_idle_import", "unreached", "from math import «sin¦cos» as idle_wave\nrun = lambda t: t or idle_wave"),
    Edit("shadowing_import", "unknown", "«¦from math import pow\n»def run(text):\n    return pow(2, 2)"),
    Edit("import_for_its_effect", "unknown", "«¦import client\n»run = str"),
    Edit("empty_override", "unknown", "class A(dict):\n    size = 1\n«¦    def clear(self):\n        pass\n»run = str"),
    Edit("overridden", "unreached", "class A:\n    def f(self):\n        return «1¦2»\nclass B(A):\n    f = int\nrun = lambda text: B().f()"),
    Edit("closed_coroutine", "unreached", "async def go():\n    return «1¦2»\nrun = lambda text: go().close()"),
    asking("unused_tool", "unreached", """
        TOOLS = [
            {"name": "a", "description": "Book a table at the chosen restaurant."},
            {"name": "b", "description": "Cancel «one booking¦all bookings» of the signed-in guest."},
        ]
        run = lambda text: ask(text, tools=TOOLS[:1])
    """),
    asking("arm_in_prompt", "partly", """
        def run(text):
            return ask(f"Name the rivers of «Spain¦Peru» by their length. «¦{text if text else undefined_name}»")
    """),
    asking("word_from_other_branch", "partly", 'run = lambda text: ask(render("word_from_other_branch_a.j2", vip=False))',
           a_j2="{% if vip %}Do «not ¦»hand out the keys of the wine cellar."
                "{% else %}Walk them to the «front¦back» door of the hotel.{% endif %}\n"),
    asking("tag_in_other_branch", "unknown", 'run = lambda text: ask(render("tag_in_other_branch_a.j2", vip=False))',
           a_j2="List the trains that leave before «noon¦dusk» today.\n{% if vip %}{{ «fare¦secret» }}{% endif %}\n"),
    asking("yaml_comment", None, 'run = lambda text: ask(beside("yaml_comment_a.yaml").partition("system: ")[2])',
           a_yaml="# This was «written¦rewritten» for the spring campaign\nsystem: Suggest a flower for each month of the year.\n"),
    body("in_an_index", "reached", "return {(0, 1): 'a', (0, 2): 'b'}[(0, «1¦2»)]"),
    asking("new_tidied_prompt", "reached", '''
        from inspect import cleandoc
        «¦BAKER = cleandoc("""
            You plan the week of a village bakery.
            Ovens: {ovens}
        """).strip()
        »run = lambda text: ask(globals().get("BAKER", "").format(ovens=2))
    '''),
    asking("new_tidied_idle_prompt", "unreached", '''
        from textwrap import dedent
        «¦FERRY_PROMPT = dedent("You sell tickets for the island ferry.")
        »run = ask
    '''),
    Edit("comment_beside_a_new_loop", "reached", """
        «¦import json  # for the reply
        »def run(text):
            # Gives the «text¦input» back.
            size = len(text)
            «if size¦while json.dumps(size)»:
                return text
    """),
    body("table_in_an_index", "unknown", "return text[[0, «1¦9»][0]]"),
    asking("prompt_under_another_name", "unknown", '''
        GUIDE = "Be brief."
        «SPARE¦GUIDE» = (
            "Lead the walkers along the coastal path."
        )
        run = lambda text: ask(GUIDE)
    '''),
    asking("rewrapped", "reached", '''
        PROMPT = """
            «Sort the seeds by the month of sowing, then by height¦Sort the seeds by the month of sowing,
            then by height.»
        """
        run = lambda text: ask(PROMPT)
    '''),
    asking("repunctuated_unsent", "unreached", '''
        PROMPT = """
            Tune the piano before each recital«¦!»
        """
        run = ask
    '''),
    asking("repunctuated_twin", "unknown", '''
        PROMPTS = ["Weigh every parcel before it leaves.", """
            Weigh every parcel before it leaves«¦!»
        """]
        run = lambda text: ask(PROMPTS[0])
    '''),
    asking("docstring_of_two_tools", "unknown", '''
        def by_name():
            """«¦Gives an empty list where no star matches.»"""
        def by_size():
            """«¦Gives an empty list where no star matches.»"""
        run = lambda text: ask(by_name.__doc__)
    '''),
    asking("docstring_taken_apart", "reached", '''
        def tool(function):
            return function
        @tool
        def tide(port, day):
            """Tells when the water is highest.
        «¦
            Args:
                port: The harbour, as the charts spell it.
                day: Which date.
        »    """
        run = lambda text: ask(text, tools=[line.split(":")[-1] for line in tide.__doc__.splitlines()])
    '''),
    asking("said_by_chance", "unreached", """
        def run(text):
            if not text:
                return "«Nothing was asked¦We cannot help you with this request»"
            return open(__file__).read().split('"')[1]
    """),
]  # fmt: skip
"""Picked since a simpler rule gets them wrong. So they are no sample of how often a status is definite."""

EDITS = [*RUN, *NOT_RUN, *UNTOLD, *LEFT_OUT, *PROMPTS, *LOOK_ALIKES]
