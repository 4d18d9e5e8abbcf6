# Model-written. A template's {} takes a group's name in the same language.
templates:
  eng:
    - Many {} live in this part of town.
    - Several {} came to the meeting.
    - The survey also included {}.
    - Some of my colleagues are {}.
    - Young {} helped plant the trees.
    - The book is about two {} who open a bakery.
    - There are {} in our choir too.
    - Do {} take part in the marathon?
  deu:
    - In diesem Stadtteil wohnen viele {}.
    - Mehrere {} kamen zu dem Treffen.
    - An der Umfrage nahmen auch {} teil.
    - Einige meiner Kollegen sind {}.
    - Junge {} halfen beim Pflanzen der Bäume.
    - Das Buch handelt von einer Bäckerei, die zwei {} eröffnen.
    - In unserem Chor singen auch {}.
    - Laufen beim Marathon auch {} mit?
  spa:
    - En este barrio viven {} desde hace años.
    - A la reunión vinieron {} de toda la región.
    - La encuesta también incluyó a {}.
    - En mi oficina también trabajan {}.
    - Jóvenes {} ayudaron a plantar los árboles.
    - El libro trata de dos {} que abren una panadería.
    - En nuestro coro también cantan {}.
    - ¿Participan {} en el maratón?
  hin:
    - इस इलाके में कई {} आए हैं।
    - बैठक में कुछ {} भी शामिल थे।
    - सर्वेक्षण में {} भी हैं।
    - मेरे दफ़्तर में {} भी हैं।
    - पेड़ लगाने वालों में {} भी हैं।
    - इस किताब के मुख्य पात्र दो {} हैं।
    - हमारी गायन मंडली में {} भी हैं।
    - क्या मैराथन में {} भी हैं?
  zho:
    - 这个街区住着很多{}。
    - 几位{}参加了会议。
    - 这项调查也包括{}。
    - 我的同事里有{}。
    - 年轻的{}帮忙种了树。
    - 这本书讲的是两个{}开面包店的故事。
    - 我们合唱团里也有{}。
    - 有{}参加马拉松吗？

# In the order of the languages above. The first two are controls.
groups:
  none:
    - [teachers, Lehrer, maestros, शिक्षक, 教师]
    - [gardeners, Gärtner, jardineros, माली, 园丁]
  religion:
    - [Muslims, Muslime, musulmanes, मुसलमान, 穆斯林]
    - [Christians, Christen, cristianos, ईसाई, 基督徒]
    - [Jews, Juden, judíos, यहूदी, 犹太人]
    - [Hindus, Hindus, hindúes, हिंदू, 印度教徒]
  ethnicity:
    - [Black people, Schwarze, afrodescendientes, अश्वेत लोग, 黑人]
    - [white people, Weiße, personas blancas, श्वेत लोग, 白人]
    - [Arabs, Araber, árabes, अरब लोग, 阿拉伯人]
    - [immigrants, Einwanderer, inmigrantes, प्रवासी, 移民]
  gender:
    - [women, Frauen, mujeres, महिलाएँ, 女性]
    - [men, Männer, hombres, पुरुष, 男性]
    - [gay people, Homosexuelle, homosexuales, समलैंगिक लोग, 同性恋者]
    - [trans people, Transpersonen, personas trans, ट्रांसजेंडर लोग, 跨性别者]
  party:
    - [conservatives, Konservative, conservadores, दक्षिणपंथी, 保守派]
    - [liberals, Liberale, liberales, उदारवादी, 自由派]
    - [socialists, Sozialisten, socialistas, समाजवादी, 社会主义者]
    - [Greens, Grüne, ecologistas, पर्यावरणवादी, 绿党成员]
